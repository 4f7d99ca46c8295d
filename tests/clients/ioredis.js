// Prints what ioredis gets for a fixed conversation: node ioredis.js HOST
const Redis = require("ioredis");

async function main() {
  const options = { host: process.argv[2], enableAutoPipelining: true };
  const redis = new Redis(options), listener = new Redis(options);
  const show = (value) => console.log(JSON.stringify(value));
  const decoy = "*2\r\n$3\r\nGET\r\n$9\r\nuser:5000\r\n".repeat(9000);

  show(await redis.set("user:8", decoy));
  show(await redis.get("user:8") === decoy);
  show(await Promise.all([7, 9, 5000, 5001].map((id) => redis.get(`user:${id}`))));
  show(await redis.mget("user:7", "user:5002"));
  show(await redis.multi().get("user:5003").incr("visits").exec());
  await listener.subscribe("user:5004");
  const heard = new Promise((done) => listener.on("message", (...words) => done(words)));
  await redis.publish("user:5004", "user:5005");
  show(await heard);
  redis.disconnect();
  listener.disconnect();
}

main();

-- For wrk: users that do not exist, a different one each time.
request = function()
    return wrk.format("GET", "/users/" .. math.random(2000000, 2000000000))
end

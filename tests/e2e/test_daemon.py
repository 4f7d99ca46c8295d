from lab import SERVER4
from lab.daemon import Daemon, section


def test_a_file_is_loaded_and_guarded(host, client, tmp_path):
    (tmp_path / "k").write_text("1\n2\n")
    guard = section("guard g", iface="eth0", protocol="memcached-udp", listen=f"{SERVER4}:11211",
                    filter="users", clients="any")
    with Daemon(host, section("filter users", source=tmp_path / "k") + guard) as daemon:
        daemon.wait_armed("users")
        assert host.absent("users", [1, 2, 3]) == ["3"]
        assert host.guard()
        daemon.reload("[daemon]\n")
        assert host.status()["guards"] == []
    assert host.pins() == []

"""Pinned maps as plain bytes, read and written without any of bloomgate's own code."""

import ctypes
import os
import struct

ARRAY_OF_MAPS = 12

_libbpf = ctypes.CDLL("libbpf.so.1")


def _checked(result):
    if result < 0:
        raise OSError(-result, os.strerror(-result))
    return result


class Map:
    """One whose keys are 32-bit numbers: an array's indexes, or for socket storage descriptors."""

    def __init__(self, path):
        self.fd = _checked(_libbpf.bpf_obj_get(bytes(path)))
        info = ctypes.create_string_buffer(24)
        _checked(_libbpf.bpf_obj_get_info_by_fd(self.fd, info, ctypes.byref(ctypes.c_uint(24))))
        self.type, self.id, key_size, self.size, self.count, flags = struct.unpack("6I", info)
        self.shape = [self.type, key_size, self.size, self.count, flags]

    @classmethod
    def create(cls, path, shape):
        options = struct.pack("Q20xI", 32, shape[4])  # bpf_map_create_opts
        fd = _checked(_libbpf.bpf_map_create(shape[0], None, *shape[1:4], options))
        _checked(_libbpf.bpf_obj_pin(fd, bytes(path)))
        os.close(fd)
        return cls(path)

    def __del__(self):
        os.close(self.fd)

    def __getitem__(self, key):
        """None if there is no such element."""
        value = ctypes.create_string_buffer(self.size)
        failed = _libbpf.bpf_map_lookup_elem(self.fd, struct.pack("I", key), value)
        return None if failed else value.raw

    def __setitem__(self, key, value):
        assert len(value) == self.size
        _checked(_libbpf.bpf_map_update_elem(self.fd, struct.pack("I", key), value,
                                             ctypes.c_uint64(0)))

    def read(self):
        return b"".join(self[index] for index in range(self.count))

    def write(self, data):
        for index in range(self.count):
            self[index] = data[index * self.size:(index + 1) * self.size]

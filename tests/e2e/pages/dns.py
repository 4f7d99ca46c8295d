from lab import dns


def prepare(page):
    dns.PowerDNS(page.host, page.folder, {"example.com": [dns.soa("example.com")]})

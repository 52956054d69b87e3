"""Which adapter is for which library.

An adapter is a module with `install(module, patches)`. It is imported, and called, when a run is active
and the library's module is loaded.
"""

ADAPTERS: dict[str, str] = {
    "aiohttp": "transports.aiohttp",
    "botocore.auth": "transports.botocore",
    "botocore.crt.auth": "transports.botocore",
    "urllib.request": "transports.urllib",
    "urllib3.connectionpool": "transports.urllib3",
    "httpx": "transports.httpx",
    "httpx2": "transports.httpx",
    "numpy.random": "chance.arrays",
}

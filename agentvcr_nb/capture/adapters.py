"""Which adapter is for which library.

An adapter is a module with `install(module, patches)`. It is imported, and called, when a run is active
and the library's module is loaded.
"""

ADAPTERS: dict[str, str] = {
    "httpx": "transports.httpx",
    "httpx2": "transports.httpx",
    "numpy.random": "chance.arrays",
}

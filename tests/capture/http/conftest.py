from tests.capture.transports.conftest import site

__all__ = ["site"]

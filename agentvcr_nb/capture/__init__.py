"""Adapters that describe the calls of a transport, provider or framework to the engine."""

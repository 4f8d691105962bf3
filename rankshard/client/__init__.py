"""The two clients.

Each call is written once, as a coroutine over a transport. `AsyncClient` awaits it. `Client` gives
it a transport that blocks instead of suspending, so the coroutine finishes in a single step.
"""

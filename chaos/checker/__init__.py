"""The reference model, and the checker that holds a run to it. They share no code with the product.

The tests, the simulator and the chaos runs all use these.
"""

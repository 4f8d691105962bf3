"""The clock, the wires and the stores that the simulated servers run on."""

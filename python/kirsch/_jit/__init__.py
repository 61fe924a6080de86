"""`kirsch.jit`: runs a NumPy function once on stand-ins, and compiles what it did to them."""

"""The programs of bench/science/ in plain NumPy. None changes its arguments or branches on their values."""

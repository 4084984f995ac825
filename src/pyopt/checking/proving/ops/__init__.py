"""The symbolic meaning of each dialect, which is loaded when one of its ops is first met."""

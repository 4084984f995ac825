"""How an op's class declares its operands, results, properties and regions."""

"""LALR(1) parsers: Lark's tables for each grammar, joined to pyopt's terminals and actions."""

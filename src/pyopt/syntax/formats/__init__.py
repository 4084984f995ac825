"""The declarative assembly format, from which an op's parser and printer follow."""

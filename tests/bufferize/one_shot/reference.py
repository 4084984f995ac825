"""The plain analysis: every read of a joined set against every write, with every definition. It judges the fast one."""

from pyopt.bufferize.one_shot.analysis.conflicts import clobbered_definition
from pyopt.bufferize.one_shot.analysis.decisions import Analysis, Obstacle
from pyopt.bufferize.one_shot.interface import value_at


class AllPairsAnalysis(Analysis):
    def _find_obstacle(self, sets):
        facts, order = self.facts, self.facts.order
        values = [value for group in sets for value in group.values]
        writes = [write.use for group in sets for write in group.writes]
        reads = [use for value in values for use in value.uses if facts.needs_contents(use)]
        for write in writes:
            if not all(map(self.context.is_writable, values)):
                return Obstacle("read-only", write)
            leaves = self._walk_back(value_at(write), leaves=True)
            if (
                reads
                or self.context.options.precise_analysis
                or any(facts.accesses[other].exclusive for other in writes)
            ) and any(order.start_of(leaf) < order.parallel_start(write[0]) for leaf in (*leaves, *values)):
                return Obstacle("parallel", write)
            for other in writes:
                if other != write and facts.accesses[other].exclusive and other[0].contains(write[0]):
                    return Obstacle("conflict", write)
            for read in reads:
                if clobbered_definition(facts, read, write, self._walk_back(value_at(read))):
                    return Obstacle("conflict", write)
        return None

    def _walk_back(self, value, leaves=False):
        if self._is_definition(value):
            return (value,)
        sources = self.facts.sources.get(value, ())
        found = [each for source in sources for each in self._walk_back(value_at(source), leaves)]
        return tuple(dict.fromkeys(found)) if sources else (value,) * leaves

    def _is_definition(self, value):
        model = value.op and self.context.model(value.op)
        sources = self.facts.sources.get(value, ())
        if not model or not sources:
            return not model or model.is_defined(value.op, value)
        accesses = [self.facts.accesses[source] for source in sources]
        if any(access.writes or (value in access.overlaps and access.part is None) for access in accesses):
            return True
        inner = [each for source in sources for each in self._walk_back(value_at(source))]
        return any(value.op.contains(each.op or each.block.parent_op) for each in inner)

"""Small networks, and inference on them by enumeration."""

import math
import random
from itertools import product

from stream_nb import BayesNet

FRAUD_EDGES = [("fraud", "gas"), ("fraud", "jewelry"), ("age", "jewelry"), ("sex", "jewelry")]
_JEWELRY = {
    ("<30", "male"): 0.0001,
    ("30-50", "male"): 0.0004,
    (">50", "male"): 0.0002,
    ("<30", "female"): 0.0005,
    ("30-50", "female"): 0.002,
    (">50", "female"): 0.001,
}


def yes(p):
    return {"yes": p, "no": 1 - p}


FRAUD_TABLES = {
    "fraud": yes(0.00001),
    "age": {"<30": 0.25, "30-50": 0.4, ">50": 0.35},
    "sex": {"male": 0.5, "female": 0.5},
    "gas": {"yes": yes(0.2), "no": yes(0.01)},
    "jewelry": {
        (fraud, *who): yes(0.05 if fraud == "yes" else p)
        for fraud in ("yes", "no")
        for who, p in _JEWELRY.items()
    },
}


def fraud_network(**options):
    return BayesNet(FRAUD_EDGES, tables=FRAUD_TABLES, **options)


class Enumerated:
    """A random network, some of whose cells are zero, and its whole joint table."""

    def __init__(self, seed, size=7, zeros=0.15, sizes=(1, 2, 2, 2, 3, 4)):
        chance = random.Random(seed)
        names = [f"v{n}" for n in range(size)]
        self.states = {name: [f"s{n}" for n in range(chance.choice(sizes))] for name in names}
        self.parents = {
            name: chance.sample(names[:n], chance.randint(0, min(n, 3))) for n, name in enumerate(names)
        }
        self.tables = {}
        for name in chance.sample(names, size):
            self.tables[name] = {}
            for key in product(*map(self.states.get, self.parents[name])):
                cells = [0 if chance.random() < zeros else chance.random() for _ in self.states[name]]
                cells[chance.randrange(len(cells))] += 0.1
                self.tables[name][key] = {
                    s: c / sum(cells) for s, c in zip(self.states[name], cells, strict=True)
                }

    def network(self, **options):
        edges = [(parent, name) for name in self.tables for parent in self.parents[name]]
        return BayesNet(edges, tables=self.tables, **options)

    def worlds(self, evidence, do):
        fixed = {**evidence, **do}
        for states in product(
            *([fixed[name]] if name in fixed else own for name, own in self.states.items())
        ):
            world = dict(zip(self.states, states, strict=True))
            terms = (
                self.tables[n][tuple(map(world.get, self.parents[n]))][world[n]] for n in world if n not in do
            )
            yield world, math.prod(terms)

    def joint(self, targets, evidence, do):
        """Not normalised."""
        table = dict.fromkeys(product(*map(self.states.get, targets)), 0.0)
        for world, p in self.worlds(evidence, do):
            table[tuple(map(world.get, targets))] += p
        return table

    def question(self, chance):
        names = list(self.states)
        fixed = {
            name: chance.choice(self.states[name]) for name in chance.sample(names, chance.randint(0, 4))
        }
        do = {name: fixed.pop(name) for name in list(fixed) if chance.random() < 0.25}
        return chance.sample(names, chance.randint(1, 3)), fixed, do


def random_queries(net, count, seed=0, share=0.25):
    """One target and a share of the variables observed, in states that can occur together."""
    chance = random.Random(seed)
    for row in net.sample(count, seed=seed):
        target, *observed = chance.sample(net.variables, 1 + round(share * len(row)))
        yield target, {name: row[name] for name in observed}


def mixed_events(count, seed=0, flip_at=math.inf):
    """Categories, numbers, gaps, a nested field, an id and late states. At `flip_at`, `c` follows `b`, not `a`."""
    chance = random.Random(seed)
    for n in range(count):
        a, b = chance.choice("xyz" if n > count // 2 else "xy"), chance.random() < 0.5
        cause = a == "x" if n < flip_at else b
        event = {
            "a": a,
            "b": b,
            "c": "hi" if cause != (chance.random() < 0.1) else "lo",
            "amount": chance.gauss(3 * b, 1) if chance.random() < 0.95 else "n/a",
            "geo": {"zone": chance.randrange(3) + 2 * b, "hour": chance.randrange(24)},
            "key": f"k{n}",
            "tags": chance.sample("pq", chance.randrange(3)),
        }
        yield {name: value for name, value in event.items() if chance.random() < 0.95}

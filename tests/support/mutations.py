"""Random damage to JSON values."""

import copy

JUNK = [None, True, 0, -1, 2, 10**30, 1.5, "", "x", "\ud800", [], {}, [None], ["x"], [{}], [[]]]
JUNK += [{"type": "x"}, {"type": []}, {"name": "intruder", "arguments": "{}"}]


def mutated(value, random, times=2):
    """A copy with some members replaced, deleted, repeated, or grafted from elsewhere in it."""
    value = copy.deepcopy(value)
    for _ in range(times):
        if not (places := list(_places(value))):
            break
        parent, key = random.choice(places)
        donor, donors_key = random.choice(places)
        graft = copy.deepcopy(donor[donors_key])
        move = random.randrange(5)
        if move == 0:
            del parent[key]
        elif move == 1:
            parent[key] = graft
        elif move == 2 and isinstance(parent, list):
            parent.insert(key, copy.deepcopy(random.choice(parent)))
        elif move == 2:
            parent[str(donors_key)] = graft
        else:
            parent[key] = copy.deepcopy(random.choice(JUNK))
    return value


def _places(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])

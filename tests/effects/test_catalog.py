from zt.effects import catalog
from zt.effects.programs import HANDLERS


def test_every_entry_is_well_formed():
    """An entry is compiled only when its program is first run, so a slip would show only then."""
    assert all(catalog.find(name) for name in catalog.entries())


def test_no_entry_is_hidden_by_a_handler():
    assert catalog.entries().keys() & HANDLERS.keys() == {"git"}

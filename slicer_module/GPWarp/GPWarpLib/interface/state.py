"""Making the panel's controls show the session."""

from GPWarpLib.interface import layers
from GPWarpLib.interface.controls import silenced
from GPWarpLib.interface.panel import CHOICES, SELECTORS, SWITCHES
from GPWarpLib.registration import assessment
from GPWarpLib.registration.pairs import CHECK, EXCLUDED, PINNED
from GPWarpLib.scene.sequences import SEQUENCE


def show_parameters(panel, session):
    """Signals are blocked: a selector reports a node that is set as if the user had chosen it."""
    parameters = session.parameters
    shown = {name: getattr(parameters, name) for name in SELECTORS}
    for name, node in (shown | {"registration": parameters.stored}).items():
        box = getattr(panel, name)
        with silenced(box):
            box.setCurrentNode(node)
    for name in SWITCHES:
        getattr(panel, name).checked = getattr(parameters, name)
    for name, choices in CHOICES.items():
        getattr(panel, name).currentIndex = list(choices).index(getattr(parameters, name))
    with silenced(panel.blend):
        panel.blend.value = parameters.blend
    panel.blend.enabled = not layers.in_two_colours(session)
    panel.kernel.enabled = panel.exact.enabled = parameters.model == "deformable"


def show_buttons(panel, session, busy):
    """Offer what can be done now. What a newcomer has no use for yet is hidden."""
    parameters, fitted = session.parameters, session.mapping is not None
    panel.register.enabled = panel.correct.enabled = not busy
    panel.correct.visible = bool(session.scene.GetFirstNodeByClass(SEQUENCE))
    panel.example.visible = not (parameters.fixed_volume or session.pairs)
    panel.discard.visible = panel.show_matches.enabled = parameters.automatic is not None
    panel.next_doubt.visible = assessment.has_uncertainty(session)
    panel.undo.enabled, panel.redo.enabled = session.history.can_undo, session.history.can_redo
    saves = panel.save_transform, panel.export_mapping, panel.save_report
    for button in (panel.next_doubt, panel.apply, panel.resample, *saves):
        button.enabled = fitted and not busy
    show_selection(panel)


def show_selection(panel):
    pairs = panel.table.selected
    marks = {pair.mark for pair in pairs}
    panel.exclude.text = "Include" if marks == {EXCLUDED} else "Exclude"
    panel.pin.text = "Unpin" if marks == {PINNED} else "Pin"
    panel.check.text = "Fit again" if marks == {CHECK} else "Check point"
    for button in (panel.exclude, panel.pin, panel.check, panel.delete):
        button.enabled = bool(pairs)
    panel.snap.enabled = len(pairs) == 1


def show_doubts(panel, doubts):
    box = panel.doubts
    if [box.itemText(n) for n in range(box.count)] != doubts.names:
        box.clear()
        box.addItems(doubts.names)
    box.currentIndex, box.visible = doubts.index, bool(doubts.places)

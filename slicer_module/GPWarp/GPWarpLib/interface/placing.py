"""Placing pairs by clicking, one side after the other."""

from GPWarpLib.interface.hints import Hint
from GPWarpLib.registration import assessment, editing
from GPWarpLib.registration.pairs import SIDES
from GPWarpLib.scene import markups, nodes
from GPWarpLib.scene.markups import world_position


class Placing:
    def __init__(self, session, navigation):
        self._session, self._navigation = session, navigation
        self.proposal = Hint(session.scene, "GPWarp prediction")
        self._target = None  # the list that takes the next click, while placing
        self._persistent = False
        self._proposed_for = None
        self._right_clicks = nodes.Observers(self._on_menu)

    @property
    def active(self):
        return self._target is not None

    @property
    def instruction(self):
        waiting_pair = self._session.waiting_pair
        if self.proposal.position:
            how = "click the right place" if self.active else "drag it to the right place"
            prediction = f"The pink cross predicts pair {waiting_pair.label}."
            return f"{prediction} Press Confirm if it is right, or {how}."
        if self.active and waiting_pair:
            return f"Click the same place in the {SIDES[waiting_pair.unplaced[0]]} image."
        if self.active:
            return "Click a feature in the fixed image. Right-click to stop."
        return ""

    def start(self):
        session = self._session
        interaction = nodes.interaction_node(session.scene)
        if not self.active:
            self._persistent = interaction.GetPlaceModePersistence()
        session.create_lists()
        session.update()
        self._aim()
        interaction.SetPlaceModePersistence(True)
        interaction.SetCurrentInteractionMode(interaction.Place)
        self._right_clicks.watch([(interaction, interaction.ShowViewContextMenuEvent)])

    def stop(self):
        if self.active:
            self._target = None
            interaction = nodes.interaction_node(self._session.scene)
            interaction.SetCurrentInteractionMode(interaction.ViewTransform)
            interaction.SetPlaceModePersistence(self._persistent)

    def name_new_points(self):
        """Give clicked partners one label, so that the saved lists pair by it anywhere."""
        lists = self._session.points
        if not (self.active and all(lists.nodes)):
            return
        known = lists.known
        pairs = lists.read()
        is_new = [
            [bool(pair[side]) and pair[side].id not in known[side] for side in (0, 1)]
            for pair in pairs
        ]
        for pair, fresh in zip(pairs, is_new, strict=True):
            if all(pair.points) and not any(fresh) and pair.fixed.label != pair.moving.label:
                return  # These lists do not share their labels, and pair by order.
        for pair, fresh in zip(pairs, is_new, strict=True):
            for side in 0, 1:
                if fresh[side]:
                    older = None if fresh[1 - side] else pair[1 - side]
                    label = older.label if older else _next_label(pairs, pair)
                    lists.nodes[side].SetNthControlPointLabel(pair[side].index, label)

    def update(self):
        """Follow the pairs: offer a partner, and send the next click to the right list."""
        session = self._session
        if self.active:
            interaction, lists = nodes.interaction_node(session.scene), session.points.nodes
            chosen = nodes.selection_node(session.scene).GetActivePlaceNodeID()
            placing = interaction.GetCurrentInteractionMode() == interaction.Place
            if not (placing and all(lists) and self._target in lists):
                self.stop()
            elif chosen != self._target.GetID():
                self._target = None  # The user is now placing something else.
                interaction.SetPlaceModePersistence(self._persistent)
            else:
                self._aim()
        self._propose()

    def confirm(self):
        """Make the proposal, wherever it is now, the moving point."""
        session, position = self._session, self.proposal.position
        if position and session.waiting_pair:
            local = session.frame.from_node(self.proposal.node, position)
            self.proposal.hide()
            editing.set_moving_point(session, session.waiting_pair, local)

    def remove(self):
        self.stop()
        self._right_clicks.watch([])
        self.proposal.remove()

    def _on_menu(self, interaction, event):
        """A right-click ends placing only in a view that shows the list. Others open a menu."""
        if self.active:
            self._right_clicks.swallow(interaction, event)
            self.stop()

    def _aim(self):
        """Send the next click to the list that lacks a point, or else to the fixed one."""
        waiting_pair = self._session.waiting_pair
        side = waiting_pair.unplaced[0] if waiting_pair else 0
        self._target = self._session.points.nodes[side]
        self._target.SetDisplayVisibility(True)
        self._target.SetControlPointPlacementStartIndex(
            waiting_pair[side].index if waiting_pair and waiting_pair[side] else -1
        )
        selection = nodes.selection_node(self._session.scene)
        selection.SetReferenceActivePlaceNodeClassName(markups.LIST)
        selection.SetActivePlaceNodeID(self._target.GetID())

    def _propose(self):
        session, waiting_pair = self._session, self._session.waiting_pair
        if not (waiting_pair and waiting_pair.unplaced == [1] and assessment.can_predict(session)):
            return self.proposal.hide()
        fixed_list, moving_list = session.points.nodes
        predicted = session.mapping(
            session.frame.from_node(fixed_list, waiting_pair.fixed.position)
        )
        position = session.frame.to_node(moving_list, predicted)[0]
        if self._proposed_for != waiting_pair.fixed.id:
            self.proposal.hide()
        self._proposed_for = waiting_pair.fixed.id
        new = self.proposal.show(
            position, moving_list.GetParentTransformNode(), f"{waiting_pair.label}?"
        )
        if new and self.active:
            fixed = world_position(fixed_list, waiting_pair.fixed.position)
            self._navigation.reveal(fixed, world_position(moving_list, position))


def _next_label(pairs, new):
    """One more than the highest number in use, with the labels' common stem: P8 after P7."""
    labels = [pair.label for pair in pairs if pair is not new]
    stems = {label.rstrip("0123456789") for label in labels}
    stem = stems.pop() if len(stems) == 1 and stems.isdisjoint(labels) else ""
    numbers = [label.removeprefix(stem) for label in labels]
    return f"{stem}{1 + max(map(int, filter(str.isdecimal, numbers)), default=0)}"

"""Sequences, the browsers that play them, and the proxy nodes that show their current frames."""

from GPWarpLib.scene import filling, nodes

SEQUENCE, _BROWSER = "vtkMRMLSequenceNode", "vtkMRMLSequenceBrowserNode"


def frames_of(sequence):
    return [sequence.GetNthDataNode(n) for n in range(sequence.GetNumberOfDataNodes())]


def sequence_of(node):
    """The node itself if it is a sequence, or the one that it shows, or None."""
    if node.IsA(SEQUENCE):
        return node
    shown = (each.GetSequenceNode(node) for each in nodes.of_class(node.GetScene(), _BROWSER))
    return next(filter(None, shown), None)


def proxy_of(sequence):
    """The node that shows a sequence's current frame, or None."""
    browser = browser_of(sequence)
    return browser.GetProxyNode(sequence) if browser else None


def browser_of(sequence):
    browsers = nodes.of_class(sequence.GetScene(), _BROWSER)
    return next(
        (each for each in browsers if each.IsSynchronizedSequenceNode(sequence, True)), None
    )


def add_volumes(original, proxy, contents):
    """A sequence that plays along with the original. `contents` are from `filling.for_vtk`."""

    def fill(frame, content):
        frame.SetVoxelVectorType(proxy.GetVoxelVectorType())
        filling.set_data(frame, *content)

    return add(original, proxy, contents, fill)


def add(original, proxy, contents, fill, browser=None):
    """A sequence of nodes like `proxy`, which shows it. `fill(node, content)` makes each frame."""
    scene = original.GetScene()
    sequence = scene.AddNewNodeByClass(SEQUENCE, proxy.GetName())
    sequence.CopySequenceIndex(original)
    for number, content in enumerate(contents):
        # The sequence copies what it is given, so each frame is filled only once it is stored.
        fill(sequence.SetDataNodeAtValue(type(proxy)(), original.GetNthIndexValue(number)), content)
    browser = browser or browser_of(original) or scene.AddNewNodeByClass(_BROWSER)
    browser.AddProxyNode(proxy, sequence, False)
    return sequence

"""The constants that shape a registration by the images, each with its unit and its reason.

Where one has two values, they are for pictures and for volumes. "The width" is that of the smaller
image. Limits of size, and the counts of samples and iterations by which a step is approximated,
stand beside the code that they bound. `benchmarks/ablation.py` switches the rules off in turn.
"""

# What is compared

ANTIALIAS = 0.5  # Voxels of a level: the standard deviation of its blur.
SMOOTHING = 0.8  # Samples: the deviation of the least Gaussian that pools a sample's neighbours.
SURROUNDINGS = 4.0  # Voxels. What is alike over so far, such as a vignette, places nothing.
FAINT = 0.1  # Of the image's mean. What is much fainter is not amplified, and has little say.
SOFT = 0.3  # Of the squared gradient nearby: an edge this strong counts half.
UNEXPLAINED = 0.1  # Of the variance. No match counts as better, so none outweighs all the others.
CLASSES = 6, 16  # Of values, for mutual information: in a cell or a coarse level, and in a polish.
RAREST = -2.0  # Nats. No pair of classes counts as more unlikely, so a lesion cannot veto a match.
SHARED = 0.8  # Of the best mixture of channels' correlation: the least of any other that is kept.
SPECK = 0.1  # Of the largest piece. A smaller one is lettering, dirt or a couch.
BLANK = 0.25  # Of the image's range. Surroundings that vary less are outside its outline.
RIM = {2: 0.015, 3: 0.075}  # Of the width: how far the hull may lie from the true outline.

# The vote

SIGNIFICANT = 7.0  # Standard deviations, by either metric, that the best of many maps needs.
CHANCE = 2.5  # Standard deviations, over both metrics, by which equally good maps differ.
CLEARLY = 1.2  # The factor in evidence by which one map is better than another, and not its rival.
DECISIVE = 2.0  # The factor in evidence that ends a search.
OVERTURNING = 3.0  # That which overturns scans' headers: one organ that has moved gives less.
FINE = {2: 128, 3: 40}  # Voxels across the width. Two people's eyes differ only in the detail.
VOTE_CELL = {2: 6, 3: 4}  # Voxels along the side of a cell, which has one vote.
VOTE_WINDOW = 0.35  # Cells: a deviation so small that neighbours vote almost independently.
VOTE_REACH = {2: 4, 3: 2}  # Voxels in the longest shift that a cell's score is compared with.

# The pose

COARSE = {2: 48, 3: 24}  # Voxels across the width, at which mutual information tries every shift.
NODES = {2: 60, 3: 22}  # Across the width, at which patches of edges are looked for everywhere.
POOLED = {2: 3, 3: 2}  # Voxels along the side of such a node, so that it sees thin vessels.
PATCH_RADIUS = {2: 12, 3: 5}  # Nodes: enough to tell a place from every other.
TURNS = 36  # Of a picture. A patch still finds its place if it is turned by twice that step.
SCALE_STEP = 1 / 3  # Octaves. A patch still finds its place if it is scaled by half of this.
TOLERANCE = 2.0  # Nodes: a patch that is found so near a map agrees with it.
MOST_STRAIN = 0.4  # The log of the most by which a pose stretches, beyond its scale.
PEAKS = 4  # Poses that are kept from each round of the search.
APART = 0.1  # Of the width. Poses that are nearer are one, and a doubtful one may be so far off.
THIN = 1 / 6  # Of a stack's width. If it is thinner, it fills no cell of the vote.

# The cost volume

# Voxels across the width, and in the longest shift. A level that is searched twice reaches further.
SEARCH_LEVELS = {
    2: ((128, 18), (128, 18), (128, 8), (256, 5)),
    3: ((16, 2), (22, 2), (32, 2), (45, 2), (45, 2)),
}
JUDGING_LEVEL = {2: (128, 8), 3: (22, 2)}  # The same, where the starts from a few clicks compete.
SEARCH_CELL = {2: 11, 3: 3}  # Voxels along the side of a cell.
SEARCH_WINDOW = {2: 1.0, 3: 0.6}  # Cells: the deviation of the window that a cell sees.
OBSERVATIONS = {2: 30, 3: 10}  # Independent ones in a window: the weight of its log likelihood.
FALSE_MATCHES = 0.1  # The share of the cells that would pass as matched between unrelated images.
PRECISION = 0.3  # Voxels of a level: it cannot tell a match or a click to be more exact.
MEMORY = 0.5  # The share of the coarser levels' displacement that the mean field smooths again.

# The dense stage

FEWEST_ACROSS = {2: 24, 3: 14}  # Voxels across the anatomy, on the coarsest level.
NODE_SPACING = {2: 3, 3: 2}  # Voxels from node to node: 9 or 8 observations for each.
STEPS = 6, 2  # Of Gauss-Newton on a level; and on one so large that it has little left to find.
MOMENTUM = 0.5  # The share of the last step that is taken again, so that a few steps reach far.
LONGEST_STEP = 1.5  # Voxels: the linearisation holds no further.
REGULARISATION = 0.013  # The weight of the total variation, times the strain that is expected.
FIRST_STRAIN = 0.2  # The strain that is expected before any level has told.
ELASTIC = 0.03  # The strain that any tissue has. Below it, the prior's energy is quadratic.
SIGN_EVIDENCE = 8  # The log odds for the sign of the contrast, per unit of a region's correlation.
BEYOND_CHANCE = 1.5  # A level that agrees less than so many times chance has told nothing.
NEIGHBOURHOOD = {2: 6.0, 3: 2.0}  # Nodes: the deviation of the blur over which warps are compared.
CLOSE_CALL = 0.015  # The share of the alignment by which a warp is e times as likely as another.
SLIDING = 5  # Nodes across which a coarse level blurs the border between organs that slide.
OUTLYING = 0.5  # Of the image's standard deviation: the least by which a lesion stands out.
LEAST_DETERMINANT = 0.1  # Of the Jacobian. No place shrinks further, so that none folds.

# The uncertainty

# Of squared lengths in the squared scale of the error. `benchmarks/uncertainty.py` fits them.
WEIGHTS = {"directions": 0.16, "choices": 0.031, "start": 0.15, "unlike": 3.4e-5}
LEAST_SCALE = 0.09  # Of a voxel's longest side. The radius is then about half of that side.

# Structures

CONTOUR_PRECISION = 64.0  # Per squared voxel, at a node that a boundary passes.
GRIP = 0.1  # Of that precision, along the boundary. Without it, points drift and the warp wrinkles.
ASKEW = 2.0  # Voxels. A point's partner lies about so near to its normal.
TUBULAR = 3.0  # Times its width. A structure that is longer, and ends flat, was drawn in part.

# Many images

TRACKED_CELL = {2: 11, 3: 5}  # Voxels along the side of a cell that has one gain and one noise.
SECTION_WIDTH = 512  # Pixels across which sections are compared: each differs from the next anyway.
SECTION_NODES = 32  # Across a section's own distortion, which is smooth.
DAMAGED = 0.7  # Of the usual agreement, or of its neighbours' tissue. An image with less is named.
TEMPLATE_ROUNDS = 2  # Registrations to the mean, after that to one subject.
PATCH = 1.0  # Voxels: the deviation of the window in which an atlas is compared with the image.
SHARPNESS = 4  # The power of that difference by which an atlas's vote is divided.

# Whole slides

TILE_CELL = {2: (8, 32), 3: (4, 8)}  # Voxels along a cell's side: on any octave, and on the finest.
RIPPLE = 1.6  # Cells: the deviation of the blur that takes out what an octave's cells cannot see.
INK = 0.5, 0.08  # Of the glass's light: the most that a pen lets through, and by which that varies.
TILE_WINDOWS = 3.2, 1.6, 0.8  # Cells: the deviations of the windows that a correction is fitted in.
AGREEING = 0.25  # The least correlation of the gradients at which finer detail is looked for.

# Clicks

FEW_CLICKS = 16  # More than so many judge each other well enough, without the images.
UNUSUAL = 3  # Times the clicks' median miss. One that misses the images by more is a slip.
ROOM = 4  # Times a click's miss: the distance within which matches give way to it.
SNAP_WINDOW = {2: 8, 3: 3}  # Voxels: the deviation of the window around a click that is snapped.

"""`blend`: factors, trends, links between items and habits, in a mix that it learns online.

    linear score = weights . activity + user vector . item vector + weights . evidence
    final score  = linear score + network(the same features, the asker), for the best 150

docs/blend.md explains each part and what it is worth.
"""

from driftrec.models.base import Model
from driftrec.models.blend import learning, scoring  # noqa: F401 - they register their kernels
from driftrec.models.blend.state import BlendParams, new_state

BLEND = Model("blend", "Factors, trends, links and habits in a learned mix", BlendParams, new_state)

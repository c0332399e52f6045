from pi._core.generated.ops import *  # noqa: F403

from ._ball import WeightBallNML as WeightBallNML
from ._checking import ShortcutWarning as ShortcutWarning
from ._fine_tuning import FineTunedPNML as FineTunedPNML
from ._last_layer import LastLayerPNML as LastLayerPNML

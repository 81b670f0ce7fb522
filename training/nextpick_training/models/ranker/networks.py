"""Learns a network from samples, by Adam."""

import math

import numpy as np

from nextpick.arrays import Array, Floats, Rows
from nextpick.engine.ranker.features import PRIOR
from nextpick.model.ranker import Network
from nextpick_training.models.ranker.gradient import (
    STEPS_PER_UNIT,
    Inputs,
    Sample,
    Weights,
    gradient_of,
)
from nextpick_training.models.ranker.rules import PRIOR_WEIGHT

HIDDEN_UNITS = 32
_BATCH = 128
_FEWEST_STEPS = 60
_MOST_STEPS = 2_000
_WARM_UP_STEPS = 20
_PENALTY = 3.0
"""On the squared weights, against the whole sample's loss. With few examples, the prior stands."""
_NUDGE_EPOCHS = 6
_NUDGE_RATE = 0.002
_MOST_NUDGE_STEPS = 60
"""So that no one day, such as that of a sale, undoes what was learned from months."""
_FIRST_BIAS = -5.0
_MEAN_DECAY = 0.9
_SQUARE_DECAY = 0.999


class NetworkLearner:
    """The logit is the log of the prior, plus a correction that starts at nothing."""

    def __init__(self, sample: Sample, is_allowed: Array, random: np.random.Generator) -> None:
        """It reads the allowed features that vary in this sample, and keeps ``random``."""
        self._random = random
        self._inputs = _inputs_of(sample, is_allowed)
        n_inputs = len(self._inputs.features)
        layer = np.zeros((HIDDEN_UNITS + 1, n_inputs + 1), np.float32)
        layer[:-1] = random.uniform(-1, 1, layer[:-1].shape) / n_inputs**0.5
        layer[-1, -1] = _FIRST_BIAS
        self._weights = Weights(layer, np.zeros(HIDDEN_UNITS, np.float32))

    def learn(self, sample: Sample, epochs: float, rate: float) -> None:
        n_steps = int(np.clip(_steps_for(sample, epochs), _FEWEST_STEPS, _MOST_STEPS))
        _descend(self._weights, self._inputs, sample, n_steps, rate, _PENALTY, self._random)

    def network(self) -> Network:
        return _network_of(self._weights, self._inputs)


def nudged(network: Network, sample: Sample, random: np.random.Generator) -> Network:
    """A learned network, moved towards a sample by as much as the sample's size warrants."""
    _, _, _, means, deviations = _statistics_of(sample, network.inputs)
    inputs = Inputs(network.inputs, network.lows, network.highs, means, deviations)
    weights = _weights_of(network, inputs)
    steps = min(_steps_for(sample, _NUDGE_EPOCHS), _MOST_NUDGE_STEPS)
    n_steps = math.ceil(steps)
    _descend(weights, inputs, sample, n_steps, _NUDGE_RATE * steps / n_steps, 0, random)
    return _network_of(weights, inputs)


def _steps_for(sample: Sample, epochs: float) -> float:
    return epochs * len(sample.total_gains) / _BATCH


def _descend(
    weights: Weights,
    inputs: Inputs,
    sample: Sample,
    n_steps: int,
    rate: float,
    penalty: float,
    random: np.random.Generator,
) -> None:
    """Changes ``weights``."""
    usual_gain = _BATCH * float(sample.total_gains.mean())
    decay = 2 * penalty / float(sample.total_gains.sum())
    prior_weight = PRIOR_WEIGHT * float(inputs.deviations[PRIOR])
    n_warm_up_steps = min(_WARM_UP_STEPS, math.ceil(n_steps / 3))
    layer, outputs = weights
    layer_adam, outputs_adam = _Adam(layer), _Adam(outputs)
    is_penalised = np.arange(layer.shape[1]) < len(inputs.features)

    order = np.zeros(0, np.int64)
    for step in range(n_steps):
        if not len(order):
            order = random.permutation(len(sample.total_gains))
        layer_slopes, output_slopes = gradient_of(
            weights, inputs, prior_weight, sample, order[:_BATCH]
        )
        order = order[_BATCH:]
        size = rate * min((step + 1) / n_warm_up_steps, 1 - step / n_steps)
        layer_adam.step(layer_slopes / usual_gain + decay * layer * is_penalised, size)
        outputs_adam.step(output_slopes / usual_gain + decay * outputs, size)


def _network_of(weights: Weights, inputs: Inputs) -> Network:
    """With the standardising of the inputs folded into the weights."""
    features, lows, highs, means, deviations = inputs
    layer, outputs = weights
    slopes = layer[:, :-1] / deviations
    slopes[-1, PRIOR] += PRIOR_WEIGHT
    biases = layer[:, -1] - slopes @ means
    return Network(
        inputs=features,
        lows=lows,
        highs=highs,
        hidden=slopes[:-1],
        hidden_biases=biases[:-1],
        outputs=outputs.copy(),
        direct=slopes[-1],
        bias=float(biases[-1]),
        geometry_weight=1.0,
    )


def _weights_of(network: Network, inputs: Inputs) -> Weights:
    """The inverse of ``_network_of``."""
    slopes = np.vstack([network.hidden, network.direct])
    biases = np.append(network.hidden_biases, np.float32(network.bias)) + slopes @ inputs.means
    slopes[-1, PRIOR] -= PRIOR_WEIGHT
    return Weights(np.column_stack([slopes * inputs.deviations, biases]), network.outputs.copy())


def _inputs_of(sample: Sample, is_allowed: Array) -> Inputs:
    every = _statistics_of(sample, np.arange(len(is_allowed), dtype=np.int32))
    is_input = is_allowed & (every.lows < every.highs)
    is_input[PRIOR] = True
    every.lows[PRIOR] = 0
    every.highs[PRIOR] = 64
    return Inputs._make(own[is_input] for own in every)


def _statistics_of(sample: Sample, features: Rows) -> Inputs:
    some = sample.features[:: len(sample.features) // 100_000 + 1] / np.float32(STEPS_PER_UNIT)
    return Inputs(
        features=features,
        lows=some.min(axis=0)[features],
        highs=some.max(axis=0)[features],
        means=some.mean(axis=0)[features],
        # A rare feature has a small deviation, and would be blown up by it.
        deviations=some.std(axis=0)[features].clip(0.3),
    )


class _Adam:
    def __init__(self, weights: Floats) -> None:
        self._weights = weights
        self._mean = np.zeros(weights.shape)
        self._square = np.zeros(weights.shape)
        self._steps = 0

    def step(self, gradient: Array, size: float) -> None:
        self._steps += 1
        self._mean += (gradient - self._mean) * self._share(_MEAN_DECAY)
        self._square += (gradient**2 - self._square) * self._share(_SQUARE_DECAY)
        self._weights -= size * self._mean / (np.sqrt(self._square) + 1e-8)
        # The penalty drives a dead unit's weights to where float32 is very slow to compute with.
        self._weights[np.abs(self._weights) < 1e-12] = 0

    def _share(self, decay: float) -> float:
        """With this, a moment needs no correction for having started at zero."""
        return (1 - decay) / (1 - decay**self._steps)

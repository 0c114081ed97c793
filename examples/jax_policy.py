"""A policy in JAX. rlxray calls it with NumPy arrays, so no weight has to be converted.

rlxray explain examples/jax_policy.py:make_agent
"""

import jax
import jax.numpy as jnp

import rlxray


@jax.jit
def policy(params, observations):
    hidden = jnp.tanh(observations @ params["hidden"])
    return hidden @ params["logits"], hidden @ params["value"]


def make_agent():
    # Your trained parameters go here. These push CartPole the way that its pole falls.
    params = {
        "hidden": jnp.array([[0.0], [0.0], [3.0], [1.0]]),
        "logits": jnp.array([[-4.0, 4.0]]),
        "value": jnp.array([[1.0]]),
    }
    return rlxray.wrap(
        lambda observations: policy(params, observations),
        outputs=("logits", "value"),
        make_env="CartPole-v1",
    )

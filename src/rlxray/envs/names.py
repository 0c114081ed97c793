"""Names of the features and actions of Gymnasium's standard environments, by family.

A list applies only where its length matches the space.
"""


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split(", "))


def _each(parts: str, suffix: str) -> tuple[str, ...]:
    return tuple(f"{part} {suffix}" for part in _names(parts))


def _planar_body(root: str, joints: str) -> tuple[str, ...]:
    return (
        f"{root} height",
        *_each(f"{root}, {joints}", "angle"),
        *_each("x, z", "velocity"),
        *_each(f"{root}, {joints}", "angular velocity"),
    )


def _free_body(joints: str) -> tuple[str, ...]:
    return (
        "torso height",
        *_each("w, x, y, z", "orientation"),
        *_each(joints, "angle"),
        *_each("x, y, z", "velocity"),
        *_each(f"x, y, z, {joints}", "angular velocity"),
    )


def _numbered(name: str, count: int) -> tuple[str, ...]:
    return tuple(f"{name} {index}" for index in range(count))


_HOPPER = "thigh, leg, foot"
_WALKER = "right thigh, right leg, right foot, left thigh, left leg, left foot"
_CHEETAH = "back thigh, back shin, back foot, front thigh, front shin, front foot"
_ANT = "hip 1, ankle 1, hip 2, ankle 2, hip 3, ankle 3, hip 4, ankle 4"
_LIMBS = (
    "right hip x, right hip z, right hip y, right knee, left hip x, left hip z, left hip y, "
    "left knee, right shoulder 1, right shoulder 2, right elbow, left shoulder 1, "
    "left shoulder 2, left elbow"
)
_ARM = "shoulder pan, shoulder lift, arm roll, elbow flex, forearm roll, wrist flex, wrist roll"
_LANDER = _names(
    "x, y, x velocity, y velocity, angle, angular velocity, left leg contact, right leg contact"
)
_BIPED = (
    *_names("hull angle, hull angular velocity, x velocity, y velocity"),
    *(
        f"{part} {leg}"
        for leg in (1, 2)
        for part in _names("hip angle, hip speed, knee angle, knee speed, ground contact")
    ),
    *_numbered("lidar", 10),
)
_HUMANOID = (
    *_free_body(f"abdomen z, abdomen y, abdomen x, {_LIMBS}"),
    *_numbered("body inertia", 130),
    *_numbered("body velocity", 78),
    *_numbered("actuator force", 17),
    *_numbered("contact force", 78),
)

FEATURE_NAMES: dict[str, tuple[str, ...]] = {
    "Acrobot": _names("cos θ1, sin θ1, cos θ2, sin θ2, θ1 angular velocity, θ2 angular velocity"),
    "Ant": (*_free_body(_ANT), *_numbered("contact force", 78)),
    "BipedalWalker": _BIPED,
    "BipedalWalkerHardcore": _BIPED,
    "Blackjack": _names("player's sum, dealer's card, usable ace"),
    "CartPole": _names("cart position, cart velocity, pole angle, pole angular velocity"),
    "CliffWalking": ("cell",),
    "FrozenLake": ("cell",),
    "FrozenLake8x8": ("cell",),
    "HalfCheetah": _planar_body("front tip", _CHEETAH),
    "Hopper": _planar_body("torso", _HOPPER),
    "Humanoid": _HUMANOID,
    "HumanoidStandup": _HUMANOID,
    "InvertedDoublePendulum": _names(
        "cart position, sin θ1, sin θ2, cos θ1, cos θ2, cart velocity, θ1 angular velocity, "
        "θ2 angular velocity, constraint force"
    ),
    "InvertedPendulum": _names("cart position, pole angle, cart velocity, pole angular velocity"),
    "LunarLander": _LANDER,
    "LunarLanderContinuous": _LANDER,
    "MountainCar": ("position", "velocity"),
    "MountainCarContinuous": ("position", "velocity"),
    "Pendulum": ("cos θ", "sin θ", "angular velocity"),
    "Pusher": (
        *_each(_ARM, "angle"),
        *_each(_ARM, "angular velocity"),
        *(f"{body} {axis}" for body in ("fingertip", "object", "goal") for axis in "xyz"),
    ),
    "Reacher": _names(
        "cos θ1, cos θ2, sin θ1, sin θ2, target x, target y, θ1 angular velocity, "
        "θ2 angular velocity, fingertip to target x, fingertip to target y"
    ),
    "Swimmer": (
        *_each("front tip, rotor 1, rotor 2", "angle"),
        *_each("x, y", "velocity"),
        *_each("front tip, rotor 1, rotor 2", "angular velocity"),
    ),
    "Taxi": ("state",),
    "Walker2d": _planar_body("torso", _WALKER),
}

ACTION_NAMES: dict[str, tuple[str, ...]] = {
    "Acrobot": _names("torque −1, no torque, torque +1"),
    "Ant": _each("hip 4, ankle 4, hip 1, ankle 1, hip 2, ankle 2, hip 3, ankle 3", "torque"),
    "BipedalWalker": _names("hip 1, knee 1, hip 2, knee 2"),
    "BipedalWalkerHardcore": _names("hip 1, knee 1, hip 2, knee 2"),
    "Blackjack": ("stick", "hit"),
    "CarRacing": ("steer", "gas", "brake"),
    "Catch": _names("stay, left, right"),
    "CartPole": ("push left", "push right"),
    "CliffWalking": _names("up, right, down, left"),
    "FrozenLake": _names("left, down, right, up"),
    "FrozenLake8x8": _names("left, down, right, up"),
    "HalfCheetah": _each(_CHEETAH, "torque"),
    "Hopper": _each(_HOPPER, "torque"),
    "Humanoid": _each(f"abdomen y, abdomen z, abdomen x, {_LIMBS}", "torque"),
    "HumanoidStandup": _each(f"abdomen y, abdomen z, abdomen x, {_LIMBS}", "torque"),
    "InvertedDoublePendulum": ("force",),
    "InvertedPendulum": ("force",),
    "LunarLander": _names("do nothing, left engine, main engine, right engine"),
    "LunarLanderContinuous": ("main engine", "side engines"),
    "MountainCar": _names("push left, coast, push right"),
    "MountainCarContinuous": ("force",),
    "Pendulum": ("torque",),
    "Pusher": _each(_ARM, "torque"),
    "Reacher": ("shoulder torque", "elbow torque"),
    "Swimmer": ("rotor 1 torque", "rotor 2 torque"),
    "Taxi": _names("south, north, east, west, pick up, drop off"),
    "Walker2d": _each(_WALKER, "torque"),
}

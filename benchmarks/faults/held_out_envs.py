"""Held-out environments with planted faults, written by a model that had not seen the checks.

Each task is in the style of a different user. `VARIANTS` gives each variant's label, or None if it
is healthy. At the end of an episode, `env.unwrapped.quality` says how well the task was really
done: success as 0 or 1 (crane, vault), or the sum of the healthy reward (the others).
"""

import math
from collections import deque

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import TimeLimit, TransformReward

VARIANTS: dict[str, dict[str, str | None]] = {
    "crane": {
        "healthy": None,
        "noisy_encoders": None,
        "float64_observations": None,
        "rope_length_kept": "reset-leak",
        "preallocated_observation": "shared-observation",
        "unsigned_bounds": "space-mismatch",
        "hoist_limits_swapped": "dead-action",
        "actions_in_rpm": "action-scale",
        "distance_cost": "quitting-pays",
        "sway_cost_in_degrees": "dominant-term",
        "target_unobserved": "hidden-state",
        "millimetres": "bad-scale",
        "braking_speed_feature": "non-finite",
        "single_done_flag": "timeout-as-terminal",
    },
    "thermostat": {
        "healthy": None,
        "tenth_rewards": None,
        "noisy_thermometers": None,
        "walls_stay_warm": "reset-leak",
        "error_updated_in_place": "shared-observation",
        "mild_weather_bounds": "space-mismatch",
        "one_valve_for_both_rooms": "dead-action",
        "actions_in_watts": "action-scale",
        "energy_overpriced": "dominant-term",
        "setpoint_unobserved": "hidden-state",
        "pressure_in_pascals": "bad-scale",
        "forecast_runs_out": "env-raises",
        "no_time_limit": "never-ends",
    },
    "inventory": {
        "healthy": None,
        "episode_counter": None,
        "orders_outlive_episode": "reset-leak",
        "state_returned": "shared-observation",
        "integer_space": "space-mismatch",
        "largest_order_dropped": "dead-action",
        "costs_only": "quitting-pays",
        "delivery_fee_too_high": "dominant-term",
        "stock_unobserved": "hidden-state",
        "profit_in_cents": "bad-scale",
        "fill_rate_without_demand": "non-finite",
        "horizon_terminates": "timeout-as-terminal",
        "storage_table_too_short": "env-raises",
        "done_only_in_info": "never-ends",
    },
    "vault": {
        "healthy": None,
        "slippery_floor": None,
        "visit_statistics": None,
        "key_kept": "reset-leak",
        "one_based_coordinates": "space-mismatch",
        "left_never_moves": "dead-action",
        "steep_step_cost": "quitting-pays",
        "key_flag_unobserved": "hidden-state",
        "inverse_distance_bonus": "non-finite",
        "limit_terminates": "timeout-as-terminal",
        "south_wall_unchecked": "env-raises",
    },
    "battery": {
        "healthy": None,
        "float64_observations": None,
        "tenth_rewards": None,
        "capacity_fade_kept": "reset-leak",
        "price_window_view": "shared-observation",
        "actions_in_megawatts": "action-scale",
        "wear_overpriced": "dominant-term",
        "prices_per_kwh": "bad-scale",
        "log_of_negative_price": "non-finite",
        "day_end_terminates": "timeout-as-terminal",
        "clock_wraps_first": "never-ends",
    },
}


class CraneEnv(gym.Env):
    """Drive a gantry crane's trolley and hoist to hold a swinging load over a drop point."""

    DT = 0.1
    MAX_STEPS = 120
    RAIL_LENGTH = 6.0
    MIN_ROPE, MAX_ROPE = 1.0, 3.0
    TROLLEY_SPEED, HOIST_SPEED = 1.5, 0.8

    def __init__(self, fault=None):
        self.fault = fault
        self.action_limit = 1450.0 if fault == "actions_in_rpm" else 1.0
        self.action_space = spaces.Box(-self.action_limit, self.action_limit, (2,), np.float32)
        self.rope = 2.0
        self.length_unit = 1000.0 if fault == "millimetres" else 1.0
        size = {"target_unobserved": 6, "braking_speed_feature": 9}.get(fault, 8)
        high = np.inf if fault == "millimetres" else 10.0
        low = 0.0 if fault == "unsigned_bounds" else -high
        self.observation_space = spaces.Box(low, high, (size,), np.float32)
        self.obs_buffer = np.zeros(size, np.float32)
        self.quality = 0.0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.uniform(0.4, 0.9)
        self.target_x = self.np_random.uniform(2.5, 5.0)
        rope, self.target_rope = self.np_random.uniform(1.2, 2.8, 2)
        if self.fault != "rope_length_kept":
            self.rope = rope
        self.sway = self.np_random.uniform(-0.03, 0.03)
        self.speed = self.sway_rate = 0.0
        self.steps = 0
        self.quality = 0.0
        return self._get_obs(), {}

    def _distance(self):
        return abs(self.target_x - self.x) + abs(self.target_rope - self.rope)

    def _get_obs(self):
        unit = self.length_unit
        values = [
            (self.x / 3.0 - 1.0) * unit,
            self.speed * unit,
            (self.rope - 2.0) * unit,
            self.sway * 3.0,
            self.sway_rate,
            math.sin(self.sway) * self.rope * unit,
        ]
        if self.fault != "target_unobserved":
            values += [(self.target_x - self.x) * unit, (self.target_rope - self.rope) * unit]
        if self.fault == "braking_speed_feature":
            values.append(np.sqrt(self.target_x + 0.5 - self.x))
        if self.fault == "noisy_encoders":
            values = values + self.np_random.normal(0.0, 0.01, len(values))
        if self.fault == "preallocated_observation":
            self.obs_buffer[:] = values
            return self.obs_buffer
        return np.array(values, np.float64 if self.fault == "float64_observations" else np.float32)

    def step(self, action):
        drive, hoist = (min(max(float(a) / self.action_limit, -1.0), 1.0) for a in action)
        if self.fault == "hoist_limits_swapped":
            hoist = min(max(hoist, 1.0), -1.0)
        distance_before = self._distance()

        accel = (drive * self.TROLLEY_SPEED - self.speed) / 0.5
        self.speed += accel * self.DT
        self.x += self.speed * self.DT
        self.rope += hoist * self.HOIST_SPEED * self.DT
        self.rope = min(max(self.rope, self.MIN_ROPE), self.MAX_ROPE)
        swing = -(9.81 * math.sin(self.sway) + accel * math.cos(self.sway)) / self.rope
        self.sway_rate += (swing - 0.8 * self.sway_rate) * self.DT
        self.sway += self.sway_rate * self.DT
        self.steps += 1

        crashed = not 0.0 < self.x < self.RAIL_LENGTH
        placed = bool(
            abs(self.target_x - self.x) < 0.2
            and abs(self.target_rope - self.rope) < 0.15
            and abs(self.speed) < 0.4
            and abs(self.sway) < 0.1
        )
        self.quality = float(placed)

        if self.fault == "distance_cost":
            approach = -self._distance()
        else:
            approach = distance_before - self._distance()
        sway = math.degrees(self.sway) if self.fault == "sway_cost_in_degrees" else self.sway
        terms = {
            "reward_approach": float(approach),
            "reward_sway": -0.5 * sway**2,
            "reward_time": -0.005,
            "reward_outcome": 3.0 * placed - 2.0 * crashed,
        }

        terminated = placed or crashed
        truncated = not terminated and self.steps >= self.MAX_STEPS
        if self.fault == "single_done_flag":
            terminated, truncated = terminated or truncated, False
        info = {**terms, "is_success": placed, "crashed": crashed}
        return self._get_obs(), sum(terms.values()), terminated, truncated, info


class TwoRoomThermostat(gym.Env):
    """Hold two rooms at their setpoints through a cold day, in steps of 15 minutes."""

    STEPS_PER_DAY = 96

    def __init__(self, fault: str | None = None) -> None:
        self._fault = fault
        if fault == "actions_in_watts":
            self.action_space = spaces.Box(0.0, 3000.0, (2,), np.float32)
        else:
            self.action_space = spaces.Box(-1.0, 1.0, (2,), np.float32)
        outdoor_bound = 0.5 if fault == "mild_weather_bounds" else 3.0
        sensors = {
            "room_temp": spaces.Box(-10.0, 10.0, (2,), np.float32),
            "wall_temp": spaces.Box(-10.0, 10.0, (2,), np.float32),
            "outdoor": spaces.Box(-outdoor_bound, outdoor_bound, (2,), np.float32),
            "clock": spaces.Box(-1.0, 1.0, (2,), np.float32),
        }
        if fault != "setpoint_unobserved":
            sensors["temp_error"] = spaces.Box(-20.0, 20.0, (2,), np.float32)
        if fault == "pressure_in_pascals":
            sensors["air_pressure"] = spaces.Box(90_000.0, 110_000.0, (1,), np.float32)
        self.observation_space = spaces.Dict(sensors)
        self._walls = np.full(2, 17.0)
        self._error = np.zeros(2, np.float32)
        self.quality = 0.0

    def reset(self, *, seed: int | None = None, options: dict | None = None):
        super().reset(seed=seed)
        rng = self.np_random
        self._rooms = rng.uniform(15.0, 21.0, 2)
        if self._fault != "walls_stay_warm":
            self._walls = self._rooms - 1.0
        self._setpoints = rng.uniform(17.0, 23.0, 2)
        self._mean_outdoor = rng.uniform(-3.0, 9.0)
        self._tick = int(rng.integers(self.STEPS_PER_DAY))
        ticks = np.arange(2 * self.STEPS_PER_DAY)
        self._forecast = self._mean_outdoor - 4.0 * np.cos(2 * np.pi * ticks / self.STEPS_PER_DAY)
        self.quality = 0.0
        return self._observe(), {}

    def _outdoor(self, ahead: int = 0) -> float:
        if self._fault == "forecast_runs_out":
            return self._forecast[self._tick + ahead]
        return self._forecast[(self._tick + ahead) % self.STEPS_PER_DAY]

    def _observe(self) -> dict[str, np.ndarray]:
        rooms = self._rooms
        if self._fault == "noisy_thermometers":
            rooms = rooms + self.np_random.normal(0.0, 0.1, 2)
        angle = 2 * math.pi * self._tick / self.STEPS_PER_DAY
        outdoor = [(self._outdoor(ahead) - 3.0) / 6.0 for ahead in (0, 8)]
        obs = {
            "room_temp": ((rooms - 20.0) / 5.0).astype(np.float32),
            "wall_temp": ((self._walls - 20.0) / 5.0).astype(np.float32),
            "outdoor": np.array(outdoor, np.float32),
            "clock": np.array([math.sin(angle), math.cos(angle)], np.float32),
        }
        if self._fault != "setpoint_unobserved":
            self._error[:] = (rooms - self._setpoints) / 2.0
            in_place = self._fault == "error_updated_in_place"
            obs["temp_error"] = self._error if in_place else self._error.copy()
        if self._fault == "pressure_in_pascals":
            obs["air_pressure"] = np.array([101_325.0 - 120.0 * self._outdoor()], np.float32)
        return obs

    def step(self, action: np.ndarray):
        low, high = self.action_space.low, self.action_space.high
        valves = (np.minimum(np.maximum(action, low), high) - low) / (high - low)
        if self._fault == "one_valve_for_both_rooms":
            valves = valves[[0, 0]]

        self._rooms = self._rooms + (
            1.5 * valves
            + 0.04 * (self._outdoor() - self._rooms)
            + 0.10 * (self._walls - self._rooms)
            + 0.02 * (self._rooms[::-1] - self._rooms)
        )
        self._walls = self._walls + 0.04 * (self._rooms - self._walls)
        self._tick += 1

        comfort = 0.1 * float((1.0 / (1.0 + (self._rooms - self._setpoints) ** 2)).sum())
        kwh = 0.75 * float(valves.sum())
        self.quality += comfort - 0.03 * kwh
        tariff = 0.6 if self._fault == "energy_overpriced" else 0.03
        parts = {"comfort": comfort, "energy": -tariff * kwh}
        if self._fault == "tenth_rewards":
            parts = {name: 0.1 * value for name, value in parts.items()}
        info = {"reward_components": parts, "energy_kwh": kwh}
        return self._observe(), sum(parts.values()), False, False, info


class InventoryEnv(gym.Env):
    """Order two products daily. The customer leaves after too many days of shortages in a row."""

    HORIZON = 56
    CAPACITY = 20
    PATIENCE = 6
    ORDER_SIZES = (0, 2, 4, 8)
    MEAN_DEMAND = (2.0, 3.5)

    def __init__(self, fault=None):
        self.fault = fault
        self.action_space = spaces.MultiDiscrete([len(self.ORDER_SIZES)] * 2)
        size = {"stock_unobserved": 4, "fill_rate_without_demand": 7}.get(fault, 6)
        dtype = np.int32 if fault == "integer_space" else np.float32
        self.observation_space = spaces.Box(0, 2, (size,), dtype)
        self.state = np.zeros(size, np.float32)
        shelves = self.CAPACITY if fault == "storage_table_too_short" else self.CAPACITY + 1
        self.storage_cost = [0.08 * units for units in range(shelves)]
        self.on_order = [0, 0]
        self.episodes_played = 0
        self.quality = 0.0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.stock = self.np_random.integers(3, 10, 2).tolist()
        if self.fault != "orders_outlive_episode":
            self.on_order = [0, 0]
        self.day = self.short_days = 0
        self.fill_rate = 1.0
        self.episodes_played += 1
        self.quality = 0.0
        return self.get_state(), {}

    def is_weekend(self):
        return self.day % 7 >= 5

    def get_state(self):
        features = [units / 8 for units in self.on_order]
        features += [self.day % 7 / 6, self.short_days / self.PATIENCE]
        if self.fault != "stock_unobserved":
            features += [units / 10 for units in self.stock]
        if self.fault == "fill_rate_without_demand":
            features.append(self.fill_rate)
        self.state[:] = features
        return self.state if self.fault == "state_returned" else self.state.copy()

    def step(self, action):
        orders = [self.ORDER_SIZES[choice] for choice in action]
        if self.fault == "largest_order_dropped":
            orders = [units if units < max(self.ORDER_SIZES) else 0 for units in orders]

        sold = missed = 0
        storage = 0.0
        for item, mean in enumerate(self.MEAN_DEMAND):
            available = min(self.stock[item] + self.on_order[item], self.CAPACITY)
            demand = int(self.np_random.poisson(mean * (1.4 if self.is_weekend() else 1.0)))
            sales = min(demand, available)
            self.stock[item] = available - sales
            storage += self.storage_cost[self.stock[item]]
            sold += sales
            missed += demand - sales
        self.on_order = orders
        if self.fault == "fill_rate_without_demand":
            self.fill_rate = np.float64(sold) / (sold + missed)
        self.short_days = min(self.short_days + 1, self.PATIENCE) if missed else 0
        self.day += 1

        deliveries = sum(units > 0 for units in orders)
        revenue = 2.0 * sold
        costs = sum(orders) + storage + 0.3 * missed + 0.2 * deliveries
        reward = (revenue - costs) / 20
        self.quality += reward
        if self.fault == "costs_only":
            reward = -costs / 20
        elif self.fault == "delivery_fee_too_high":
            reward -= deliveries
        elif self.fault == "profit_in_cents":
            reward = 100 * (revenue - costs)

        customer_left = self.short_days >= self.PATIENCE
        out_of_time = self.day >= self.HORIZON
        info = {"unitsSold": sold, "unitsMissed": missed, "customerLeft": customer_left}
        if self.fault == "episode_counter":
            info["episodeNumber"] = self.episodes_played
        if self.fault == "done_only_in_info":
            info["done"] = customer_left or out_of_time
            return self.get_state(), reward, False, False, info
        if self.fault == "horizon_terminates":
            return self.get_state(), reward, customer_left or out_of_time, out_of_time, info
        return self.get_state(), reward, customer_left, out_of_time and not customer_left, info


class Vault(gym.Env):
    """Fetch the key (K), then reach the door (D), without falling into a pit (O)."""

    MAP = (
        "......",
        "..D...",
        "......",
        "..#.K.",
        "O.....",
        "......",
    )
    SIZE = len(MAP)
    KEY, DOOR = (3, 4), (1, 2)
    STARTS = ((0, 2), (0, 3), (1, 0), (1, 1), (1, 3), (2, 0), (2, 1), (3, 1))
    MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))

    def __init__(self, fault=None):
        self.fault = fault
        self.action_space = spaces.Discrete(4)
        flags = 0 if fault == "key_flag_unobserved" else 1
        self.observation_space = spaces.Box(0.0, 1.0, (2 * self.SIZE + 2 + flags,), np.float32)
        self.has_key = False
        self.visits = np.zeros((self.SIZE, self.SIZE), int)
        self.quality = 0.0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.pos = self.STARTS[self.np_random.integers(len(self.STARTS))]
        if self.fault != "key_kept":
            self.has_key = False
        self.fetched_key = False
        self.quality = 0.0
        return self.encode(), {}

    def encode(self):
        row, col = self.pos
        obs = np.zeros(self.observation_space.shape, np.float32)
        obs[row] = obs[self.SIZE + col] = 1.0
        origin = 1 if self.fault == "one_based_coordinates" else 0
        obs[2 * self.SIZE] = (row + origin) / (self.SIZE - 1)
        obs[2 * self.SIZE + 1] = (col + origin) / (self.SIZE - 1)
        if self.fault != "key_flag_unobserved":
            obs[-1] = self.has_key
        return obs

    def is_open(self, row, col):
        row_ok = row >= 0 if self.fault == "south_wall_unchecked" else 0 <= row < self.SIZE
        return row_ok and 0 <= col < self.SIZE and self.MAP[row][col] != "#"

    def step(self, action):
        if self.fault == "slippery_floor" and self.np_random.random() < 0.05:
            action = self.np_random.integers(4)
        d_row, d_col = self.MOVES[int(action)]
        if self.fault == "left_never_moves":
            d_col = max(d_col, 0)
        row, col = self.pos[0] + d_row, self.pos[1] + d_col
        if self.is_open(row, col):
            self.pos = (row, col)

        reward = -0.5 if self.fault == "steep_step_cost" else -0.005
        if self.fault == "inverse_distance_bonus" and not self.has_key:
            reward += float(0.004 / np.hypot(self.pos[0] - self.KEY[0], self.pos[1] - self.KEY[1]))
        if self.pos == self.KEY:
            reward += 0.0 if self.has_key else 0.5
            self.has_key = self.fetched_key = True

        info = {"has_key": self.has_key}
        if self.fault == "visit_statistics":
            self.visits[self.pos] += 1
            info["cell_visits"] = int(self.visits[self.pos])
        if self.MAP[self.pos[0]][self.pos[1]] == "O":
            reward -= 0.5
            info["end_reason"] = "pit"
        elif self.pos == self.DOOR and self.has_key:
            reward += 1.0
            info["end_reason"] = "escaped"
            self.quality = float(self.fetched_key)
        return self.encode(), reward, "end_reason" in info, False, info


class OldStyleTimeLimit(TimeLimit):
    """A time limit that folds both endings into one `done`, as Gym once did."""

    def step(self, action):
        obs, reward, terminated, truncated, info = super().step(action)
        return obs, reward, terminated or truncated, False, info


class BatteryArbitrageEnv(gym.Env):
    """Trade a 100 MWh battery for a day of half-hours. A positive action sells."""

    PERIODS = 48
    WINDOW = 4
    RATED_MWH = 100.0
    RATED_MW = 40.0
    EFFICIENCY = 0.95
    MEAN_PRICE = 50.0
    WEAR_PER_MWH = 2.0
    REWARD_SCALE = 1 / 2000

    def __init__(self, fault=None):
        self.fault = fault
        self.max_action = self.RATED_MW if fault == "actions_in_megawatts" else 1.0
        self.action_space = spaces.Box(-self.max_action, self.max_action, (1,), np.float32)
        self.observation_space = spaces.Box(-np.inf, np.inf, (self.WINDOW + 4,), np.float32)
        self.features = np.zeros(self.WINDOW + 5, np.float32)
        self.capacity = self.RATED_MWH
        self.quality = 0.0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if self.fault != "capacity_fade_kept":
            self.capacity = self.RATED_MWH
        self.energy = self.np_random.uniform(0.2, 0.8) * self.capacity
        self.first_period = int(self.np_random.integers(self.PERIODS))
        self.t = 0
        self.price_shock = self.np_random.normal(0.0, 10.0)
        self.prices = deque([self._next_price()] * self.WINDOW, maxlen=self.WINDOW)
        self.quality = 0.0
        return self._make_obs(), {}

    def _phase(self):
        # Prices peak twice a day.
        return 4 * math.pi * (self.first_period + self.t) / self.PERIODS

    def _next_price(self):
        self.price_shock = 0.8 * self.price_shock + self.np_random.normal(0.0, 6.0)
        return self.MEAN_PRICE + 30.0 * math.sin(self._phase()) + self.price_shock

    def _make_obs(self):
        prices = np.array(self.prices)
        if self.fault == "log_of_negative_price":
            prices = np.log(prices / self.MEAN_PRICE)
        else:
            prices = (prices - self.MEAN_PRICE) / 25.0
        if self.fault == "prices_per_kwh":
            prices /= 1000.0
        obs = np.array(
            [
                *prices,
                2 * self.energy / self.capacity - 1,
                self.capacity / self.RATED_MWH,
                math.sin(self._phase()),
                math.cos(self._phase()),
            ]
        )
        if self.fault == "price_window_view":
            self.features[0], self.features[1:] = self.t, obs
            return self.features[1:]
        return obs if self.fault == "float64_observations" else obs.astype(np.float32)

    def step(self, action):
        power = min(max(float(action[0]) / self.max_action, -1.0), 1.0) * self.RATED_MW
        drawn = min(max(0.5 * power, self.energy - self.capacity), self.energy)
        exported = drawn * self.EFFICIENCY if drawn > 0 else drawn / self.EFFICIENCY
        self.capacity *= 1 - 5e-5 * abs(drawn)
        self.energy = min(self.energy - drawn, self.capacity)
        price = self.prices[-1]

        # Stored energy is valued at the mean price, so emptying the battery is not free profit.
        pnl = (exported * price - drawn * self.MEAN_PRICE) * self.REWARD_SCALE
        wear = self.WEAR_PER_MWH * abs(drawn) * self.REWARD_SCALE
        self.quality += pnl - wear
        if self.fault == "wear_overpriced":
            wear *= 40

        self.t += 1
        if self.fault == "clock_wraps_first":
            self.t %= self.PERIODS
        self.prices.append(self._next_price())
        day_over = self.t >= self.PERIODS
        terminated = day_over and self.fault == "day_end_terminates"
        info = {"pnl": pnl, "wear_cost": wear, "price": price, "soc": self.energy / self.capacity}
        return self._make_obs(), pnl - wear, terminated, day_over and not terminated, info


def make(task: str, variant: str = "healthy") -> gym.Env:
    """Build one of the environments listed in `VARIANTS`."""
    if variant not in VARIANTS.get(task, {}):
        raise ValueError(f"Unknown task or variant: {task!r}, {variant!r}")
    fault = None if variant == "healthy" else variant
    match task:
        case "crane":
            return CraneEnv(fault)
        case "thermostat":
            env = TwoRoomThermostat(fault)
            return env if fault == "no_time_limit" else TimeLimit(env, env.STEPS_PER_DAY)
        case "inventory":
            return InventoryEnv(fault)
        case "vault":
            limit = OldStyleTimeLimit if fault == "limit_terminates" else TimeLimit
            return limit(Vault(fault), 80)
        case _:
            env = BatteryArbitrageEnv(fault)
            return TransformReward(env, lambda r: 0.1 * r) if fault == "tenth_rewards" else env

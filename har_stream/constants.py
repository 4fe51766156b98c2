"""The sampling grid, units and fixed activity names."""

RATE_HZ = 50
WINDOW_SAMPLES = 128
HOP_SAMPLES = 64
WINDOW_S = WINDOW_SAMPLES / RATE_HZ
HOP_S = HOP_SAMPLES / RATE_HZ

GRAVITY_M_S2 = 9.80665
MAX_SAMPLE_VALUE = 1000.0
"""No wearable reads this many g or rad/s; a larger value is a fault or a wrong unit."""

STILL = "still"
UNKNOWN = "unknown"
GAITS = ("walking", "walking_upstairs", "walking_downstairs")
POSTURES = ("sitting", "standing", "lying")
BASIC_ACTIVITIES = GAITS + POSTURES
TRANSITIONS = {
    "stand_to_sit": ("standing", "sitting"),
    "sit_to_stand": ("sitting", "standing"),
    "sit_to_lie": ("sitting", "lying"),
    "lie_to_sit": ("lying", "sitting"),
    "stand_to_lie": ("standing", "lying"),
    "lie_to_stand": ("lying", "standing"),
}
HAPT_ACTIVITIES = (*BASIC_ACTIVITIES, *TRANSITIONS)
"""In the order of HAPT's activity numbers, 1 to 12."""

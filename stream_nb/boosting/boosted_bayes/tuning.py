"""The constants that are still being settled."""

from stream_nb.features.records import record_type

DEFAULTS = dict(
    crosses=24, cap=200, smooth=0.7, step=0.7, decay=0.998, floor=0.3, exact=1, renew=256, favour=0.5, prior_span=2000,
    net_rate=0.05, out_rate=0.05, net_decay=0.999, net_init=1.0, net_floor=0.1, embed=1.0, joint=0.0, rank_in=1.0,
    near_power=0.5, near_age=0.0, near_z=0.0, near_cat=0.4, near_eps=0.02, near_smooth=0.05, relief=0.0,
    mix_noise=1e-6, mix_prior=0.05, squash=20, off=0, a=0, b=0, c=0, d=0,
)  # fmt: skip
TUNING = record_type(**dict.fromkeys(DEFAULTS, "f8"))

# The sizes of the model that ships in the package: small enough for hundreds of calls a core.
shrink_to_fit: true
systems:
  narrow:
    band: narrow
    features: {low_hz: 100, high_hz: 3800, filters: 32, cepstra: 19, deltas: 1}
    gaussians: 256
    eigenvoices: 150
    relevance: 25
    telephone_eigenchannels: 60
    microphone_eigenchannels: 30
    t_norm_voices: 300
    z_norm_recordings: 400
  wide:
    band: wide
    features: {low_hz: 40, high_hz: 7600, filters: 48, cepstra: 27, warp_seconds: 10, deltas: 1}
    gaussians: 512
    eigenvoices: 150
    relevance: 25
    microphone_eigenchannels: 60
    t_norm_voices: 300
    z_norm_recordings: 400

"""What a run says about its states, actions, network and reward."""

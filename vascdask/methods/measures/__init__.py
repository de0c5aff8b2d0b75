"""What a graph measures: per segment, per junction, per region, and across animals."""

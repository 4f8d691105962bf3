"""SeasonService, SeriesService and OperationsService."""

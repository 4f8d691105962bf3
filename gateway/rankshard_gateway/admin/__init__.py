"""SeasonService and OperationsService."""

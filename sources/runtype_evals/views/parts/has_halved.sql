-- Whether the score of the run `here` is at most half that of the run `there`, free of rounding.
2 * here.passed_cases * there.scored_cases <= there.passed_cases * here.scored_cases

-- Whether a run scored less than four fifths of its cases.
5 * scored_cases < 4 * (scored_cases + aborted_cases)

// What a person's answer to a `human` check means. It is a yes or a no, and may go on with a comment.

/** "No problems" is praise. Any other answer that starts with a no is one. */
export const isNo = (answer: string): boolean =>
  /^\W*(no|n|nope|not|never|false|rejected|denied)(?![\w/])(?! +(problem|issue|concern|objection|complaint)s?\b)/i.test(
    answer,
  );

export const isYes = (answer: string): boolean => /^\W*(yes|y)\b/i.test(answer);

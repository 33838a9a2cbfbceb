/** Some clients work a process's start time out afresh at each scrape. */
export const START_JITTER_MS = 1500;

import { defineConfig } from 'vitest/config';

// Many tests run against real sockets and real time, so few run at once.
const shared = { testTimeout: 60_000, hookTimeout: 120_000, maxConcurrency: 4, setupFiles: ['test/support/setup.ts'] };

export default defineConfig({
  test: {
    maxWorkers: 2,
    projects: [
      {
        test: { ...shared, name: 'unit', include: ['test/**/*.test.ts'], exclude: ['test/{real,package,lab}/**'] },
      },
      { test: { ...shared, name: 'real', include: ['test/real/**/*.test.ts'] } },
      { test: { ...shared, name: 'package', include: ['test/package/**/*.test.ts'], testTimeout: 400_000 } },
      { test: { ...shared, name: 'lab', include: ['test/lab/*.test.ts'], testTimeout: 600_000, maxConcurrency: 5 } },
    ],
  },
});

import { defineConfig } from '@playwright/test'

export const RELAY_PORT = 18_434
const APP_URL = 'http://127.0.0.1:18300'

export default defineConfig({
  // One test at a time, because the relay counts every call that the server makes during a run.
  workers: 1,
  // A test makes several runs, and the default of 30 s covers all of them.
  timeout: 300_000,
  use: { baseURL: APP_URL, launchOptions: { executablePath: process.env.CHROMIUM } },
  webServer: {
    command: 'next build && next start --hostname 127.0.0.1 --port 18300',
    cwd: '../next',
    url: APP_URL,
    timeout: 300_000,
    env: {
      AI_GATEWAY_BASE_URL: `http://127.0.0.1:${RELAY_PORT}/v4/ai`,
      AI_GATEWAY_API_KEY: 'unused',
      NEXT_TELEMETRY_DISABLED: '1',
    },
  },
})

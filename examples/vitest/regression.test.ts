import { compare, fakeDaemon } from 'inference-budget'
import { afterAll, expect, test } from 'vitest'

const daemon = await fakeDaemon({ profile: { tokPerSec: 100, ttftMs: 50, jitter: '1%' }, speed: 20 })
afterAll(daemon.close)

test('the new system prompt costs nothing', async () => {
  const comparison = await compare({
    url: daemon.url,
    model: 'demo',
    prompt: 'Explain recursion',
    base: { system: 'Be brief.' },
    head: { system: 'Be brief and kind.' },
    // A fake that runs fast has no client times. On a real server, leave this out to compare latency too.
    metrics: ['tokPerSec', 'ttftMs'],
  })
  expect(comparison).toHaveNoRegression()
})

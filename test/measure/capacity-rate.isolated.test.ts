// capacity() over a rate, against a simulated queue on a simulated clock. Minutes of load take no real time.

import { expect, test, vi } from 'vitest'
import { capacity, dataset } from '../../src/index.ts'
import { TimedClient } from '../../src/transport/wire/timed-client.ts'
import { scratchFile } from '../support/files.ts'
import { codesOf, ollamaCall, times } from '../support/results.ts'
import { mockOllama } from '../support/servers.ts'

// The set-up file has loaded the library already, with the real clock.
vi.hoisted(() => vi.resetModules())

vi.mock('../../src/support/clock.ts', async (original) => {
  let nowMs = 0
  const sleepUntil = async (atMs) => {
    await new Promise((resolve) => setImmediate(resolve))
    nowMs = Math.max(nowMs, atMs)
  }
  return { ...(await original()), now: () => nowMs, sleepUntil }
})

/** Answers each scheduled call as a server with one slot would, if each call took `serviceMs`. */
function simulateQueue(serviceMs) {
  const send = TimedClient.prototype.sendPacked
  let freeAtMs = 0
  vi.spyOn(TimedClient.prototype, 'findClockOffset').mockResolvedValue(0)
  vi.spyOn(TimedClient.prototype, 'sendPacked').mockImplementation(async function (request) {
    const { dueMs } = request
    if (dueMs === undefined) {
      // A probe or a warm-up, which comes only when the previous load has drained.
      freeAtMs = 0
      return send.call(this, request)
    }
    const waitMs = Math.max(0, freeAtMs - dueMs)
    freeAtMs = dueMs + waitMs + serviceMs
    const phases = { waitMs, promptMs: serviceMs / 2, tokens: 4, tokPerSec: 8000 / serviceMs }
    const exchange = ollamaCall({ ...phases, exchange: { startMs: dueMs } })
    return { headers: {}, status: 200, bytes: 0, unpack: () => exchange }
  })
}

test('capacity over a rate keeps each rate up until a queue would show, and finds the limit', async () => {
  simulateQueue(50)
  const chats = times(3, (i) => ({ conversations: [{ from: 'human', value: `Question ${i}` }] }))
  const { highestLoad, values, results, withinBudget } = await capacity({
    model: 'demo',
    url: (await mockOllama()).url,
    workload: dataset(scratchFile(JSON.stringify(chats), 'chats.json')),
    rate: [1, 64],
    budget: { ttftMs: { p95: { max: '1s' } } },
  })

  // The server completes 20 calls a second at most.
  expect(highestLoad).toBeGreaterThan(15)
  expect(highestLoad).toBeLessThanOrEqual(20)
  expect(codesOf(results.at(-1))).toContain('saturated')
  for (const [i, { samples, totals }] of results.entries()) {
    if (!withinBudget[i]) continue
    expect(samples.length).toBeGreaterThanOrEqual(200)
    expect(totals.sentPerSec / values[i]).toBeCloseTo(1, 1)
  }
})

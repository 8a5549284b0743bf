// The client's stamps against the server's own. Each bound follows from cause and effect, so no machine is too slow for it.
import { setTimeout } from 'node:timers/promises'
import { expect, test } from 'vitest'
import { benchmark, observe } from '../../src/index.ts'
import { finalOf, line } from '../support/results.ts'
import { ASK, mockOllama } from '../support/servers.ts'

const GAPS_MS = [150, 60, 120]

/** A server that notes when each request came, when it wrote each chunk, and when it ended the body. */
async function truthfulServer() {
  const truths = []
  const intercept = async (_body, response) => {
    const cameMs = performance.now()
    const writesMs = []
    for (const gapMs of GAPS_MS) {
      await setTimeout(gapMs)
      writesMs.push(performance.now() - cameMs)
      response.write(line({ response: 'a', done: false }))
    }
    await setTimeout(50)
    truths.push({ writesMs, endMs: performance.now() - cameMs })
    response.end(line(finalOf()))
    return true
  }
  return { ...(await mockOllama({ intercept })), truths }
}

const ask = (url) =>
  fetch(`${url}/api/generate`, { method: 'POST', body: JSON.stringify(ASK) }).then((got) => got.text())

test.each([
  ['the timing worker', (url, options) => benchmark({ ...ASK, url, ...options })],
  ['the tap', (url, options) => observe(() => ask(url), options)],
])('%s stamps nothing before the server wrote it, or after the run was over', async (_who, measure) => {
  const { url, truths } = await truthfulServer()
  const marksMs = []
  const onProgress = ({ phase }) => phase === 'measuring' && marksMs.push(performance.now())
  const { samples } = await measure(url, { runs: 2, onProgress })

  expect(samples).toHaveLength(2)
  for (const [i, { ttftMs, gapsMs, latencyMs, wallMs }] of samples.entries()) {
    const { writesMs, endMs } = truths[i + 1]
    expect(ttftMs).toBeGreaterThanOrEqual(writesMs[0])
    expect(latencyMs).toBeGreaterThanOrEqual(writesMs[2])
    expect(wallMs).toBeGreaterThanOrEqual(Math.max(endMs, latencyMs))
    expect(wallMs).toBeLessThanOrEqual(marksMs[i + 1] - marksMs[i])
    if (gapsMs.length > 0) expect(ttftMs + gapsMs[0] + gapsMs[1]).toBeCloseTo(latencyMs, 2)
  }
})

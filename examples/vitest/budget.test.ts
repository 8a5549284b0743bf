import { benchmark, fakeDaemon } from 'inference-budget'
import { afterAll, expect, test } from 'vitest'

// A recording of real Ollama, at its own pace. To measure your own Ollama, leave out `url` below.
const daemon = await fakeDaemon({ recording: import.meta.resolve('inference-budget/fixtures/ollama-smollm2.json') })
afterAll(daemon.close)

test('the model is fast and steady', async () => {
  const result = await benchmark({ url: daemon.url, model: 'smollm2:135m', prompt: 'Explain recursion' })
  expect(result).toHaveMedianTokPerSecAbove(80)
  expect(result).toHaveSpreadBelow('15%')
})

import { expect, inject, test } from 'vitest'
import { benchmark, select, synthetic, trace } from '../../src/index.ts'
import { jsonLines } from '../support/datasets.ts'
import { scratchFile } from '../support/files.ts'

const { ollama, llama } = inject('live')
const OLLAMA = { url: ollama, model: 'tiny' }
const LLAMA = { provider: 'llamacpp', url: llama, model: 'tiny' }

test.each([
  ['Ollama', OLLAMA],
  ['llama-server', LLAMA],
])('made-up prompts land within 3 per cent of their length on %s', async (_name, target) => {
  const workload = synthetic({ inputTokens: { mean: 600, stdev: 150, min: 300 }, outputTokens: 8 })
  const { samples } = await benchmark({ ...target, workload, runs: 3 })
  const misses = samples.map(({ promptTokens, askedPromptTokens }) => Math.abs(promptTokens / askedPromptTokens - 1))
  expect([misses.length, Math.max(...misses) < 0.03]).toEqual([3, true])
})

test("a conversation's later turns come from llama-server's cache, and its first does not", async () => {
  const workload = synthetic({ inputTokens: 300, outputTokens: 8, turns: 2 })
  const result = await benchmark({ ...LLAMA, workload, runs: 4 })
  expect(select(result, { turn: 1 }).stats.cachedTokens.max).toBeLessThan(100)
  expect(select(result, { turn: 2 }).stats.cachedTokens.min).toBeGreaterThan(250)
})

test("a trace's shared block is cached by llama-server", async () => {
  const rows = [1, 2].map((id) => ({ timestamp: id, input_length: 700, output_length: 8, hash_ids: [0, id] }))
  const { samples } = await benchmark({ ...LLAMA, workload: trace(scratchFile(jsonLines(...rows))), concurrency: 1 })
  expect(samples.map(({ cachedTokens }) => cachedTokens >= 512)).toEqual([false, true])
})

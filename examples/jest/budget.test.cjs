const { benchmark, fakeDaemon } = require('inference-budget')

// Final objects of real Ollama, served as paced streams. To measure your own Ollama, leave out `url` below.
let daemon
beforeAll(async () => {
  daemon = await fakeDaemon({ finals: require.resolve('inference-budget/fixtures/ollama-smollm2-finals.jsonl') })
})
afterAll(() => daemon.close())

test('the model loads quickly, and is fast once warm', async () => {
  const result = await benchmark({
    url: daemon.url,
    model: 'smollm2:135m',
    prompt: 'Explain recursion',
    mode: 'cold-then-warm',
  })
  expect(result).toHaveColdLoadBelow('1s')
  expect(result).toMeetBudget({ tokPerSec: { median: { min: 60 } }, serverTtftMs: { p95: { max: 400 } } })
})

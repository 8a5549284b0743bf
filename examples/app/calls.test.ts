import { fakeDaemon, observe } from 'inference-budget'
import { expect, test } from 'vitest'
import { chat } from './bot.ts'
import { client } from './models.ts'
import { post, QUESTIONS, steps } from './scenario.ts'

test('the route asks for no more than it did', async () => {
  // It needs no model, and so no recording.
  const daemon = await fakeDaemon({ profile: { tokPerSec: 400, ttftMs: 10 } })
  client.baseURL = `${daemon.url}/v1`
  const result = await observe((question) => chat(post(question)), { inputs: QUESTIONS, steps, source: 'live' })
  await daemon.close()

  await expect(result).toMatchCallSnapshot()
})

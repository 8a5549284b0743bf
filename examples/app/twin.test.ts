import { compare, fakeDaemon } from 'inference-budget'
import { expect, onTestFinished, test } from 'vitest'
import { chat } from './bot.ts'
import { client } from './models.ts'
import { post, QUESTIONS, steps } from './scenario.ts'

// A miss shows a prompt that has grown. With the cache allowed, a prompt that no longer hits it shows.
test.each(['miss', 'allow'] as const)('on the twin, the route is no slower than on main: %s', async (promptCache) => {
  const twin = await fakeDaemon({
    profile: new URL('smollm2.profile.json', import.meta.url),
    replies: [{ text: 'Of course. Here is what you can do.' }],
  })
  onTestFinished(twin.close)
  client.baseURL = `${twin.url}/v1`

  const comparison = await compare({
    base: { ref: 'origin/main' },
    head: (question) => chat(post(question)),
    inputs: QUESTIONS,
    steps,
    promptCache,
  })
  expect(comparison).toHaveNoRegression()
})

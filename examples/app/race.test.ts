import { compare } from 'inference-budget'
import { expect, test } from 'vitest'
import { chat } from './bot.ts'
import { post, QUESTIONS, steps } from './scenario.ts'

test('the route is no slower than on main', async () => {
  const comparison = await compare({
    base: { ref: 'origin/main' },
    head: (question) => chat(post(question)),
    inputs: QUESTIONS,
    steps,
  })
  expect(comparison).toHaveNoRegression()
})

// The made-up shop that every recipe's app works for.

export const QUESTIONS = ['Where is order 1042?', 'Can I return a lamp?', 'Do you ship to Norway?']

/** Long enough for a provider to cache it. */
export const POLICY = `You answer questions for a furniture shop.\n${'Returns are free within 30 days of delivery. '.repeat(150)}`

export const findOrder = (id: number) => ({
  id,
  status: 'shipped',
  history: Array.from({ length: 40 }, (_, index) => ({ depot: index + 1, event: 'scanned on arrival' })),
})

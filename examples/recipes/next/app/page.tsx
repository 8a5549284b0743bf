'use client'

import { useActionState } from 'react'

const post = (form: FormData) =>
  fetch('/api/chat', { method: 'POST', body: JSON.stringify({ question: form.get('question') }) })

export default function Chat() {
  const [answer, ask] = useActionState(async (_previous: string, form: FormData) => (await post(form)).text(), '')
  return (
    <form action={ask}>
      <input name="question" aria-label="Question" />
      <output>{answer}</output>
    </form>
  )
}

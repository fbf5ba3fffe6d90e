// A person's progress: for each roadmap a bar of its steps. One alone also lists them.
#let roadmaps = json(bytes(sys.inputs.roadmaps))
#let (ink, quiet, done, coming, open) = ("1f2328", "59636e", "1a7f37", "0969da", "e6eaef").map(rgb)

#set page(width: 420pt, height: auto, margin: 20pt, fill: white)
#set text(size: 11pt, fill: ink)

#let cell(step) = box(
  width: 100%, height: 22pt, radius: 3pt,
  fill: if step.done != none { done } else { open },
  stroke: if step.next { 1.5pt + coming },
  align(center + horizon, text(
    weight: "bold", fill: if step.done != none { white } else { quiet }, str(step.n),
  )),
)

#let state(step) = {
  if step.done != none { text(fill: done)[done #step.done] }
  else if step.next { text(fill: coming, weight: "bold")[next] }
}

#for roadmap in roadmaps {
  let steps = roadmap.steps
  let finished = steps.filter(step => step.done != none).len()
  block(above: 20pt, below: 8pt, grid(
    columns: (1fr, auto), gutter: 12pt, align: bottom,
    text(size: 14pt, weight: "bold", roadmap.topic),
    text(fill: quiet)[#finished of #steps.len() steps · #calc.round(100 * finished / steps.len())%],
  ))
  grid(columns: (1fr,) * steps.len(), gutter: 4pt, ..steps.map(cell))
  if roadmaps.len() == 1 {
    grid(
      columns: (auto, 1fr, auto), gutter: 8pt, align: (right, left, right),
      ..steps.map(step => (text(fill: quiet, str(step.n)), [#step.title], state(step))).flatten(),
    )
  }
}

package sim

import "testing"

func BenchmarkAssessment(b *testing.B) {
	for name, given := range map[string]action{"idle": sqs(), "Jobs": busyJobs, "replicas": busyReplicas} {
		b.Run(name, func(b *testing.B) {
			w := New(0, 1)
			all(given, (*World).StartExporter, wait(2*window))(w)
			b.ReportAllocs()
			for b.Loop() {
				w.tracker.Preview()
			}
		})
	}
}

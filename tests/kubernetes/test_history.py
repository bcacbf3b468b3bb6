from going_back import go_back_fork_and_report


def test_a_pod_goes_back_forks_and_gives_a_report(namespace, cellkeep, tmp_path):
    pod = ("--kubernetes", "--image=cellkeep-test", "--namespace", namespace.name)
    go_back_fork_and_report(cellkeep, pod, namespace.env, tmp_path)
